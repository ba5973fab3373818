"""The coded sample: parsing the ``truth`` frame, matching it to requests, and estimators."""
