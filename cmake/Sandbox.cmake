# The program that builds and supervises sandboxes.
