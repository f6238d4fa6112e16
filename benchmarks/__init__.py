"""pyptk beside its peers. These only time: that results are right is for the tests to show."""
