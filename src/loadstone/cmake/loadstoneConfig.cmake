# loadstone_add_extension(<name> [TENSORFLOW] [DESTINATION <folder>] <source>...)
#
# Adds the target <name>: an extension of torch, or of TensorFlow, that is checked after each link. With DESTINATION
# it is installed there, relative to site-packages, and holds no path of this machine.

if(CMAKE_VERSION VERSION_LESS 3.18)
  message(FATAL_ERROR "loadstone needs CMake 3.18 or later")
endif()

if(NOT Python_EXECUTABLE AND Python3_EXECUTABLE)
  set(Python_EXECUTABLE "${Python3_EXECUTABLE}")
endif()
find_package(Python REQUIRED COMPONENTS Interpreter)
set(_loadstone_helper "${Python_EXECUTABLE}" "${CMAKE_CURRENT_LIST_DIR}/_helper.py" CACHE INTERNAL "")

# A macro, since a language can be enabled only outside a function.
macro(loadstone_add_extension _name)
  cmake_parse_arguments(_ls "TENSORFLOW" "DESTINATION" "" ${ARGN})
  enable_language(CXX)
  set(_ls_folder "${CMAKE_CURRENT_BINARY_DIR}/loadstone-${_name}")
  set(_ls_framework torch)
  if(_ls_TENSORFLOW)
    set(_ls_framework tensorflow)
  endif()
  execute_process(
    COMMAND ${_loadstone_helper} configure "${_name}" ${_ls_framework} "${_ls_folder}" "${_ls_DESTINATION}"
            "${CMAKE_CXX_COMPILER}" "${CMAKE_CUDA_COMPILER}" "${CMAKE_CUDA_ARCHITECTURES}" ${_ls_UNPARSED_ARGUMENTS}
    WORKING_DIRECTORY "${CMAKE_CURRENT_SOURCE_DIR}"
    RESULT_VARIABLE _ls_status)
  if(NOT _ls_status EQUAL 0)
    message(FATAL_ERROR "loadstone cannot build ${_name}; the reason stands above")
  endif()
  include("${_ls_folder}/settings.cmake")
  # A new release of the framework means new flags, a new stamp, and new objects.
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${_ls_WATCHED})

  if(_ls_NVCC AND NOT CMAKE_CUDA_COMPILER_LOADED)
    set(CMAKE_CUDA_COMPILER "${_ls_NVCC}" CACHE FILEPATH "The CUDA compiler" FORCE)
    if(NOT CMAKE_CUDA_HOST_COMPILER)
      set(CMAKE_CUDA_HOST_COMPILER "${_ls_NVCC_HOST}")
    endif()
    if(NOT DEFINED CMAKE_CUDA_ARCHITECTURES)
      set(CMAKE_CUDA_ARCHITECTURES "${_ls_PROBE_ARCHITECTURE}")
    endif()
    set(ENV{LIBRARY_PATH} "${_ls_CUDA_LIBRARIES}:$ENV{LIBRARY_PATH}") # for CMake's test of a toolkit from wheels
    enable_language(CUDA)
    if(_ls_OWN_TARGETS)
      unset(CMAKE_CUDA_ARCHITECTURES)
    endif()
  endif()

  add_library(${_name} MODULE ${_ls_UNPARSED_ARGUMENTS} "${_ls_folder}/loadstone.cpp")
  if(_ls_CUDA_SOURCES)
    set_source_files_properties(${_ls_CUDA_SOURCES} PROPERTIES LANGUAGE CUDA)
    set_target_properties(${_name} PROPERTIES CUDA_RUNTIME_LIBRARY None)
    if(_ls_OWN_TARGETS)
      set_target_properties(${_name} PROPERTIES CUDA_ARCHITECTURES OFF)
    endif()
  endif()
  target_compile_options(${_name} PRIVATE
    "$<$<COMPILE_LANGUAGE:CXX>:SHELL:${_ls_CXX_FLAGS}>" "$<$<COMPILE_LANGUAGE:CUDA>:SHELL:${_ls_CUDA_FLAGS}>")
  target_link_directories(${_name} PRIVATE ${_ls_LINK_FOLDERS})
  target_link_libraries(${_name} PRIVATE ${_ls_LIBRARIES})
  set_target_properties(${_name} PROPERTIES
    PREFIX "" SUFFIX "${_ls_SUFFIX}" BUILD_RPATH "${_ls_BUILD_RPATH}" INSTALL_RPATH "${_ls_INSTALL_RPATH}")
  add_custom_command(TARGET ${_name} POST_BUILD
    COMMAND ${_loadstone_helper} check ${_ls_framework} "$<TARGET_FILE:${_name}>" VERBATIM)
  if(DEFINED _ls_DESTINATION)
    install(TARGETS ${_name} LIBRARY DESTINATION "${_ls_DESTINATION}")
    if(_ls_SHIM)
      install(FILES "${_ls_SHIM}" DESTINATION "${_ls_DESTINATION}/${_name}" RENAME __init__.py)
    endif()
  endif()
endmacro()
