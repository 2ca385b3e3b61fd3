"""The folder of GenieDrive's occupancy model, and the translation of the authors' checkpoint into it."""

from pathlib import Path
from typing import Literal

import torch
from torch import Tensor

from roadcast.checkpoints.folder import check_weights, load_network, read_info, save_tensors
from roadcast.checkpoints.published import read_tensors, renamed
from roadcast.errors import InputError
from roadcast.formats.nuscenes.occ3d import LICENCE
from roadcast.geometry.camera import Record
from roadcast.models.occupancy.geniedrive import GenieDrive, GenieDriveConfig

PUBLISHED_FILE = "genie_occ.pth"
_PLANES = ("xy", "xz", "yz")
# Each is applied in turn to the authors' name.
_RENAMINGS = {
    r"^vqvae\.class_embeds": "vae.down.classes",
    r"^vqvae\.conv": "vae.down.lift",
    r"^vqvae\.vox_encoder\.conv1": "vae.down.first",
    r"^vqvae\.vox_encoder\.conv2": "vae.down.second",
    r"^vqvae\.vox_decoder\.deconv1": "vae.up.first",
    r"^vqvae\.vox_decoder\.deconv2": "vae.up.second",
    r"^vqvae\.cls_head\.0": "vae.up.hidden",
    r"^vqvae\.cls_head\.3": "vae.up.logits",
    r"^vqvae\.decode_pos_embed": "vae.positions",
    r"^vqvae\.tokens\.(..)": r"vae.\1.token",
    r"^vqvae\.pos_encodings\.(..)": r"vae.\1.positions",
    r"^vqvae\.transformers\.(..)": r"vae.\1.blocks",
    **{rf"^vqvae\.fc_mu_logvar\.{index}": f"vae.{plane}.gaussian" for index, plane in enumerate(_PLANES)},
    r"attention\.wq": "query",
    r"attention\.wk": "key",
    r"attention\.wv": "value",
    r"attention\.dense": "out",
    r"ffn\.linear1": "mlp.0",
    r"ffn\.linear2": "mlp.3",
    r"layernorm1": "norms.0",
    r"layernorm2": "norms.1",
    r"^pose_encoder\.plan_input": "dynamics.slot",
    r"^pose_encoder\.pose_time_embedding": "dynamics.slot_times",
    r"^pose_encoder\.plan_encoder": "dynamics.control",
    r"^transformer\.": "dynamics.",
    r"positional_encoding\.row_embed\.weight": "rows",
    r"positional_encoding\.col_embed\.weight": "columns",
    r"temporal_embedding\.weight": "times",
    r"plan_translation_output\.0": "head.hidden",
    r"plan_translation_output\.2": "head.branches",
    r"plan_embed": "transform",
    r"pose_attn\.attn": "read_transform.attention",
    r"pose_attn\.linear": "read_transform.out",
    r"attentions\.0\.plan_injection_attn": "read_control.attention",
    r"attentions\.0\.plan_linear": "read_control.out",
    r"attentions\.0\.value_proj": "spatial.value",
    r"attentions\.0\.sampling_offsets": "spatial.offsets",
    r"attentions\.0\.attention_weights": "spatial.scores",
    r"attentions\.0\.output_proj": "spatial.out",
    r"attentions\.1\.plan_attn": "read_scene.attention",
    r"attentions\.1\.plan_out": "read_scene.out",
    r"attentions\.1\.history_fusion": "temporal",
    r"attentions\.1\.output_proj": "temporal_out",
    r"ffns\.0\.layers\.0\.0": "feed.mlp.0",
    r"ffns\.0\.layers\.1": "feed.mlp.2",
    r"(?<=layers\.\d\.)(plan_)?norms\.2": r"\1feed.norm",
    r"intra_encoder\.layers\.(\d)\.plan_(norms|feed)": r"mutual.\1.control_\2",
    r"intra_encoder\.layers\.(\d)\.(norms|feed)": r"mutual.\1.scene_\2",
    r"intra_encoder\.layers": "mutual",
    r"inter_decoder\.layers\.(\d)\.norms\.0": r"blocks.\1.spatial_norm",
    r"inter_decoder\.layers\.(\d)\.norms\.1": r"blocks.\1.temporal_norm",
    r"inter_decoder\.layers": "blocks",
}


class GenieDriveInfo(Record):
    format: Literal[1] = 1
    kind: Literal["geniedrive-occupancy"] = "geniedrive-occupancy"
    licence: str | None = None
    network: GenieDriveConfig = GenieDriveConfig()


def load_geniedrive(folder: Path) -> tuple[GenieDrive, GenieDriveInfo]:
    info: GenieDriveInfo = read_info(folder, GenieDriveInfo)
    return load_network(folder, lambda: GenieDrive(info.network)), info


def convert(file: Path, folder: Path) -> None:
    """Every tensor of the model must be there and no other, except the class weights of their loss."""
    theirs = {name.removeprefix("module."): tensor for name, tensor in read_tensors(file).items()}
    theirs.pop("ce_loss.weight", None)
    if "class_embeds.weight" in theirs:
        raise InputError(f"{file}: holds GenieDrive's VAE alone; convert {PUBLISHED_FILE}, which has both parts")
    ours = dict(_translate(name, tensor) for name, tensor in theirs.items())
    info = GenieDriveInfo(licence=LICENCE, network=GenieDriveConfig(ego_inputs="published"))
    check_weights(ours, lambda: GenieDrive(info.network), file, f"GenieDrive's occupancy model ({PUBLISHED_FILE})")
    save_tensors(ours, info, folder, torch.float32)


def _translate(name: str, tensor: Tensor) -> tuple[str, Tensor]:
    name = renamed(name, _RENAMINGS)
    if tensor.ndim == 5:  # their volumes are (x, y, z) and ours (z, x, y)
        tensor = tensor.movedim(-1, 2)
        if name == "vae.down.lift.weight":
            tensor = tensor.flatten(1)
        elif name == "vae.positions":
            tensor = tensor.flatten(0, 2)[..., None]
    return name, tensor.clone()
