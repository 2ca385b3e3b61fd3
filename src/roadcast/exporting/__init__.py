"""From runs to the datasets that trainers read."""
