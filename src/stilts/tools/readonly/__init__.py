"""What the read-only shell accepts. The sandbox beneath it is what makes it safe."""
