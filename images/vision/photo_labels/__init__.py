"""A sample vision system: ResNet-18, which abstains when it is unsure."""
