"""Side-chain packing and all-atom relax."""
