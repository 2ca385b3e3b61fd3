"""Many runs from one list: `jobs` expands it, `inputs` checks it, `workers` make the runs and `folder` keeps them."""
