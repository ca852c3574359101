"""Static analysis, sharding and generated infrastructure for pytest suites that use GPUs.

PYTEST_DONT_REWRITE: or pytest warns when a process that has imported this package, such as the fork server, starts it.
"""
