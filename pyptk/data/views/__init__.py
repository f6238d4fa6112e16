"""Objects as a depth camera sees them: views of meshes, and objects on a real table."""
