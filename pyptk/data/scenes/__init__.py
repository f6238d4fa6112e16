"""Scenes of any size, in bounded memory: surveyed, spilled to disk, and served as tiles of voxels with features."""
