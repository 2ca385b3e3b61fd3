"""Reading the nuScenes dataset, whole or partly downloaded."""
