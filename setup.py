"""For pip, which installs the library and `hdst` without ROS. colcon builds from CMakeLists.txt."""

from pathlib import Path
from xml.etree import ElementTree

from setuptools import setup

setup(version=ElementTree.parse(Path(__file__).with_name("package.xml")).findtext("version"))
