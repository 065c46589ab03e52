"""The results directory, its migrations, and tables that other programs wrote."""
