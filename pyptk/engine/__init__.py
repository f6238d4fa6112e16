"""The trainer and the predictor, and the files that they keep. They know no model, and tasks only by contract."""
