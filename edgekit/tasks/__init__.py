"""The one definition of a task: how a frame is prepared, an output decoded and a result scored."""
