"""What tests expect when PUMICE_MASK makes every device a lesser one.

Results must be the same there, but the optional features may be missing, and less is fused.
"""

import os

import pytest

MASKED = bool(os.environ.get("PUMICE_MASK"))


def needs(feature):
    return pytest.mark.skipif(MASKED, reason=f"needs {feature}, which PUMICE_MASK may hide")
