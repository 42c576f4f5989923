"""A bundle's metadata, manifest and signature."""

import pytest

import ptobc


@pytest.fixture
def release(project_root):
    return project_root / "testdata/frozen/bundle-metadata/release.ptobundle"


@pytest.fixture
def public_key(project_root):
    return project_root / "testdata/keys/example.pub"


def test_metadata_round_trips(release):
    bundle = ptobc.Bundle(release)
    assert bundle.metadata == {"model": "示例", "version": "1.2"}
    assert ptobc.pack(bundle, metadata=bundle.metadata, debug_info=True) == release.read_bytes()
    assert ptobc.Bundle(ptobc.pack(bundle)).metadata == {}
    with pytest.raises(ptobc.Error, match="invalid metadata key"):
        ptobc.pack({}, metadata={"a=b": "c"})


def test_the_manifest_has_content_ids_and_requirements(softmax):
    manifest = ptobc.Bundle(ptobc.pack({"a": softmax}, metadata={"k": "v"})).read_manifest()
    assert manifest.keys() == ptobc.Manifest.__annotations__.keys()
    assert (manifest["targets"], manifest["metadata"]) == (["a5"], {"k": "v"})
    (kernel,) = manifest["kernels"]
    assert kernel.keys() == ptobc.ManifestKernel.__annotations__.keys()
    assert (kernel["name"], kernel["content_id"]) == ("a", ptobc.inspect(softmax)["content_id"])


def test_a_signed_bundle_opens(release, public_key):
    signature = release.with_suffix(".ptobundle.minisig")
    for key in public_key, public_key.read_bytes(), public_key.read_text().splitlines()[1]:
        assert "softmax" in ptobc.Bundle(str(release), public_key=key)
    for value in signature, signature.read_text():
        assert "softmax" in ptobc.Bundle(release.read_bytes(), public_key=public_key, signature=value)


def test_a_required_signature_must_match(release, public_key, tmp_path):
    signature = release.with_suffix(".ptobundle.minisig")
    for content, key, message in [
        (ptobc.pack({}), public_key, "signature mismatch"),
        (release, public_key.with_name("other.pub"), "key mismatch"),
        (release, "", "invalid public key"),
    ]:
        with pytest.raises(ptobc.Error, match=message) as raised:
            ptobc.Bundle(content, public_key=key, signature=signature)
        assert raised.value.kind == "signature"
    unsigned = tmp_path / "unsigned.ptobundle"
    unsigned.write_bytes(release.read_bytes())
    with pytest.raises(FileNotFoundError):
        ptobc.Bundle(unsigned, public_key=public_key)
    with pytest.raises(TypeError, match="requires `signature`"):
        ptobc.Bundle(release.read_bytes(), public_key=public_key)
    with pytest.raises(TypeError, match="requires `public_key`"):
        ptobc.Bundle(release, signature=signature)
    with pytest.raises(TypeError, match="pathlib"):
        ptobc.Bundle(release, public_key=str(public_key))
