"""What the records on each topic look like. Those of the label log are in `log`."""
