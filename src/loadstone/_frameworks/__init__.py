"""What torch, TensorFlow and the CUDA libraries load and export."""
