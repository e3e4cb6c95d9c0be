"""Running a built translator. Nothing here knows a model family or imports PyTorch."""
