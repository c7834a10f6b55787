"""The pipeline file: the user's own topics, and how their records become streamnb's."""
