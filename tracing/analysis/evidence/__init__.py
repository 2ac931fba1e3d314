"""The groundwork that detectors share: what a result, a value or a sentence says."""
