"""The nuScenes dataset: reading it, whole or partly downloaded, and writing roots in its layout."""
