"""Static analysis, sharding and generated infrastructure for pytest suites that use GPUs."""
