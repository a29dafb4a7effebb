"""What the offline job hands back: typed summaries, the short answer, the report and the folder."""
