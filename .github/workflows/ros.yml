# NOT YET RUN. It builds the package in the official ROS 2 containers, as the docs tell users to, and tests it there.
name: ROS 2

on: [push, pull_request]

permissions:
  contents: read

jobs:
  test:
    strategy:
      fail-fast: false
      matrix:
        distro: [humble, jazzy]
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    container:
      image: ros:${{ matrix.distro }}-ros-base
      options: --shm-size=1g # Large images travel through shared memory.
    defaults:
      run:
        shell: bash
    steps:
      - uses: actions/checkout@v4
        with:
          path: src/hdst_tracker_ros
      - name: Install the rosdep keys
        run: |
          apt-get update
          apt-get install -y python3-venv
          rosdep update --rosdistro "$ROS_DISTRO"
          rosdep install -y --from-paths src --ignore-src --rosdistro "$ROS_DISTRO"
      - name: Build with colcon
        run: |
          # shellcheck source=/dev/null
          source "/opt/ros/$ROS_DISTRO/setup.bash"
          colcon build
      - name: Test with the distribution's NumPy, and without torch
        working-directory: src/hdst_tracker_ros
        run: |
          # shellcheck source=/dev/null
          source "/opt/ros/$ROS_DISTRO/setup.bash"
          ./dev pip install "pytest>=8.4" hypothesis
          ./dev python -m pytest
