"""From drafts to finished frames."""
