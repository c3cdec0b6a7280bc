"""MQTT 3.1.1, on paho-mqtt."""
