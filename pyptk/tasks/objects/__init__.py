"""What the tasks on single objects share: reading them, describing them, and drawing samples of them."""
