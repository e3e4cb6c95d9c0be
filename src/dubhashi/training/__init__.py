"""The loop, its batches, optimisers, objectives and checkpoints."""
