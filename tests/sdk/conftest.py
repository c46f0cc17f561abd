import pytest

pytest.register_assert_rewrite("client_checks", "upstream_checks")
