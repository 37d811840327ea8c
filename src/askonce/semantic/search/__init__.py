"""Finding the stored vectors that are nearest to a question's vector."""
