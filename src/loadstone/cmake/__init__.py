"""The CMake package, for `find_package(loadstone)`."""
