"""Poses, cameras, rigs, boxes, the voxel grid and visual odometry."""
