cmake_minimum_required(VERSION 3.20)
project(hdst_tracker_ros)

find_package(ament_cmake REQUIRED)
find_package(rosidl_default_generators REQUIRED)
find_package(builtin_interfaces REQUIRED)
find_package(std_msgs REQUIRED)

rosidl_generate_interfaces(${PROJECT_NAME} msg/Target.msg msg/TrackArray.msg srv/SelectTarget.srv
  DEPENDENCIES builtin_interfaces std_msgs)

# The generated messages already are a Python package of this name, so ament_python_install_package would clash.
install(DIRECTORY ${PROJECT_NAME}/ DESTINATION ${PYTHON_INSTALL_DIR}/${PROJECT_NAME}
  PATTERN __pycache__ EXCLUDE PATTERN own EXCLUDE)
# In the source tree, own is a link to msg, so that bags can be written without ROS.
install(DIRECTORY msg/ DESTINATION ${PYTHON_INSTALL_DIR}/${PROJECT_NAME}/io/interfaces/own)
install(DIRECTORY config launch DESTINATION share/${PROJECT_NAME} PATTERN __pycache__ EXCLUDE)

function(install_entry_point name module)
  set(script ${CMAKE_CURRENT_BINARY_DIR}/entry_points/${name})
  file(GENERATE OUTPUT ${script}
    CONTENT "#!/usr/bin/env python3
from ${PROJECT_NAME}.${module} import main

if __name__ == '__main__':
    raise SystemExit(main())
"
    FILE_PERMISSIONS OWNER_READ OWNER_WRITE OWNER_EXECUTE GROUP_READ GROUP_EXECUTE WORLD_READ WORLD_EXECUTE)
  foreach(destination ${ARGN})
    install(PROGRAMS ${script} DESTINATION ${destination})
  endforeach()
endfunction()
install_entry_point(tracker_node ros.__main__ lib/${PROJECT_NAME})
install_entry_point(hdst cli bin lib/${PROJECT_NAME})

ament_export_dependencies(rosidl_default_runtime)
ament_package()
