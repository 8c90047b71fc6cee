"""The shared vocabulary: reports, errors and the catalogue of causes."""
