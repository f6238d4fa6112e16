"""The `ptk` command: parse, call pyptk, print. Heavy imports wait inside the commands, so that help is quick."""
