<?xml version="1.0" encoding="UTF-8"?>
<!--
  Fast DDS for a process that publishes large raw images, such as the camera's driver. Start it with
  FASTRTPS_DEFAULT_PROFILES_FILE set to this file. The default shared memory holds 0.5 MB, and a 1080p image is 6 MB.
  This only adds a transport, so the network is reached, or not, as it was before. The process holds the whole segment
  in memory. It also announces itself twice a second, as a node that starts later may otherwise wait 3 s to hear of it.
-->
<profiles xmlns="http://www.eprosima.com/XMLSchemas/fastRTPS_Profiles">
  <transport_descriptors>
    <transport_descriptor>
      <transport_id>memory</transport_id>
      <type>SHM</type>
      <maxMessageSize>8388608</maxMessageSize>
      <segment_size>25165824</segment_size>
    </transport_descriptor>
  </transport_descriptors>
  <participant profile_name="large_images" is_default_profile="true">
    <rtps>
      <builtin>
        <discovery_config>
          <leaseAnnouncement>
            <sec>0</sec>
            <nanosec>500000000</nanosec>
          </leaseAnnouncement>
        </discovery_config>
      </builtin>
      <userTransports>
        <transport_id>memory</transport_id>
      </userTransports>
    </rtps>
  </participant>
</profiles>
