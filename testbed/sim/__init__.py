"""The simulated backend: IQ samples through a scene, on a simulated clock."""
