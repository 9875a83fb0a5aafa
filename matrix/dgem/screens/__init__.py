"""Drawn interface screens: their layout, their gold, their pixels and their files."""
