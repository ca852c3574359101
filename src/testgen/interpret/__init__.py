"""A bounded abstract interpreter for the IR. It never imports or executes the code that it reads."""
