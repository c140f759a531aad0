"""The ZMQ side channel on which the MS commands the BS."""
