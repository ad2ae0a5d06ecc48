"""Full-pass feature engineering with TensorFlow Transform. Only this package needs it."""
