"""The parts of the command line. None of them imports numpy or Textual until it has to."""
