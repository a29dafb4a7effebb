"""The main job, from a log to a result: its inputs, its summary and its folder."""
