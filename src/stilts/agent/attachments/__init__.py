"""Files that the user hands over: keeping them, and showing a model as much of them as fits."""
