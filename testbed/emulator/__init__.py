"""Emulated radios, arrays and motors, which the real drivers reach on loopback ports and ptys.

The samples that a radio gives follow from what has been latched into the chips' registers.
"""
