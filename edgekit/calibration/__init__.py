"""From a float graph to an INT8 one: measure ranges, place Q/DQ nodes, and keep the accuracy."""
