"""The service: cameras to engines to stations to the store to MQTT."""
