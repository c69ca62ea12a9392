"""No interface lags behind the library."""

import xmem
from xmem.serve.verb import LOCAL_ARGUMENTS
from xmem.serve.verbs import NO_VERBS, VERBS


def test_every_public_member_has_a_row_or_a_reason():
    public = {name for each in (xmem.Memory, xmem.Vault) for name in dir(each) if name[0] != "_"}
    assert public - VERBS.keys() == NO_VERBS.keys(), "add a row to xmem/serve/verbs.py"
    for name, verb in VERBS.items():
        assert verb.method is getattr(xmem.Memory if verb.is_scoped else xmem.Vault, name)


def test_every_row_is_a_route_that_takes_the_librarys_arguments(api):
    described = api.get("/openapi.json").json()
    for name, verb in VERBS.items():
        assert (f"/v1/{name}" in described["paths"]) == (verb.local is None)
        if not verb.local and name != "get":  # which takes many ids
            keys = described["components"]["schemas"][verb.body.__name__]["properties"]
            given = verb.signature.parameters.keys() - {"options", *LOCAL_ARGUMENTS}
            assert {verb.renamed.get(each, each) for each in given} <= keys.keys()
