"""Accepts a toolchain, and downloads none."""

python = module_extension(
    lambda _ctx: None,
    tag_classes = {"toolchain": tag_class({"python_version": attr.string()})},
)
