"""The models that record.py runs: tiny, with random weights. Needs transformers and diffusers."""

from collections.abc import Callable
from dataclasses import dataclass

import diffusers
import torch
import transformers

WIDTH, TOKENS, HEADS, DEPTH = 64, 16, 4, 6


@dataclass(frozen=True)
class Entry:
    build: Callable[[], torch.nn.Module]
    inputs: dict
    lists: str = ""  # ends the names of the lists of layers, where they are not the outermost


def floats(*shape):
    return torch.linspace(-1, 1, torch.Size(shape).numel()).view(shape).bfloat16()


def sizes(depth=DEPTH, width=WIDTH):
    return {
        "hidden_size": width,
        "intermediate_size": 4 * width,
        "num_hidden_layers": depth,
        "num_attention_heads": HEADS,
    }


def model(name, inputs, *, lists="", attention=None, **config):
    def build():
        cls = getattr(transformers, name)
        return cls._from_config(cls.config_class(**config), attn_implementation=attention)

    return Entry(build, inputs, lists)


def text(name, inputs=None, **config):
    return model(name, inputs or IDS, **sizes() | VOCABULARY | config)


def grouped(name, **config):
    return text(name, num_key_value_heads=2, **config)


def translator(name, inputs, encoder, decoder, **config):
    halves = {
        f"{half}_{key}": value
        for half, depth in (("encoder", encoder), ("decoder", decoder))
        for key, value in (("layers", depth), ("attention_heads", HEADS), ("ffn_dim", 4 * WIDTH))
    }
    return model(name, inputs | TARGET, d_model=WIDTH, **halves | VOCABULARY | config)


def t5(encoder, decoder, **config):
    config |= {"d_model": WIDTH, "d_kv": 16, "d_ff": 4 * WIDTH, "num_heads": HEADS}
    config |= {"num_layers": encoder, "num_decoder_layers": decoder, "attention": "eager"}
    return model("T5ForConditionalGeneration", IDS | TARGET, **VOCABULARY | config)


def towers(name, text_depth, vision_depth):
    vision = sizes(vision_depth, 96) | PATCHES
    words = sizes(text_depth) | VOCABULARY | {"projection_size": 96}
    return model(name, IDS | PIXELS, text_config=words, vision_config=vision)


def denoiser(name, inputs, *, lists="", **config):
    return Entry(lambda: getattr(diffusers, name)(**config), inputs | TIME, lists)


IDS = {"input_ids": torch.arange(3, 3 + TOKENS)[None]}
TARGET = {"decoder_input_ids": torch.arange(3, 11)[None]}
PIXELS = {"pixel_values": floats(1, 3, 64, 64)}
TIME = {"timestep": torch.tensor([1])}
LATENT = {"hidden_states": floats(1, 4, 8, 8)}
PROMPT = {"encoder_hidden_states": floats(1, 8, 32)}
POOLED = {"pooled_projections": floats(1, 32)}

VOCABULARY = {"vocab_size": 512, "pad_token_id": 0, "bos_token_id": 1, "eos_token_id": 2}
PATCHES = {"image_size": 64, "patch_size": 16}
STAGES = {"depths": [2, 2, 6, 2]}
WIDE_STAGES = {"hidden_sizes": [16, 32, 64, 128]}
WAVES = {"conv_dim": [32] * 3, "conv_stride": [5, 2, 2], "conv_kernel": [10, 3, 3]}
EXPERTS = {"num_experts_per_tok": 2, "moe_intermediate_size": 32}
DIT = {"num_attention_heads": HEADS, "attention_head_dim": 16, "num_layers": DEPTH}

ZOO = {
    # Decoders: dense, then with attention and FFN side by side, then with more norms.
    "llama": grouped("LlamaForCausalLM"),
    "llama_eager": grouped("LlamaForCausalLM", attention="eager"),
    "qwen3": grouped("Qwen3ForCausalLM", head_dim=16),
    "phi3": grouped("Phi3ForCausalLM"),
    "gpt2": model("GPT2LMHeadModel", IDS, n_embd=WIDTH, n_layer=DEPTH, n_head=HEADS, **VOCABULARY),
    "opt": model(
        "OPTForCausalLM",
        IDS,
        hidden_size=WIDTH,
        ffn_dim=4 * WIDTH,
        num_hidden_layers=DEPTH,
        num_attention_heads=HEADS,
        **VOCABULARY,
    ),
    "bloom": model("BloomForCausalLM", IDS, hidden_size=WIDTH, n_layer=DEPTH, **VOCABULARY),
    "gpt_neox": text("GPTNeoXForCausalLM"),
    "falcon": text("FalconForCausalLM"),
    "phi": text("PhiForCausalLM"),
    "cohere": grouped("CohereForCausalLM"),
    "gemma2": grouped("Gemma2ForCausalLM", head_dim=16, attention="eager"),
    "gemma3": grouped("Gemma3ForCausalLM", head_dim=16),
    "olmo2": grouped("Olmo2ForCausalLM"),
    "bitnet": grouped("BitNetForCausalLM"),
    # Mixtures of experts
    "mixtral": grouped("MixtralForCausalLM", num_local_experts=4),
    "qwen2_moe": grouped(
        "Qwen2MoeForCausalLM", num_experts=4, shared_expert_intermediate_size=128, **EXPERTS
    ),
    "deepseek_v3": text(
        "DeepseekV3ForCausalLM",
        num_key_value_heads=HEADS,
        n_routed_experts=8,
        n_group=2,
        topk_group=1,
        first_k_dense_replace=2,
        q_lora_rank=32,
        kv_lora_rank=16,
        **EXPERTS,
    ),
    "gpt_oss": grouped("GptOssForCausalLM", num_local_experts=4, head_dim=16, attention="eager"),
    # State-space models and hybrids
    "mamba": model("MambaForCausalLM", IDS, hidden_size=WIDTH, num_hidden_layers=6, **VOCABULARY),
    "mamba2": text("Mamba2ForCausalLM", num_heads=8, head_dim=16, n_groups=1, chunk_size=8),
    "jamba": grouped(
        "JambaForCausalLM",
        num_hidden_layers=8,
        attn_layer_period=4,
        attn_layer_offset=2,
        num_experts=4,
    ),
    "nemotron_h": model(
        "NemotronHForCausalLM",
        IDS,
        hybrid_override_pattern="M-M-M*-M-M*-",
        hidden_size=WIDTH,
        intermediate_size=4 * WIDTH,
        mamba_num_heads=8,
        mamba_head_dim=16,
        **VOCABULARY,
    ),
    "qwen3_next": grouped(
        "Qwen3NextForCausalLM",
        num_hidden_layers=8,
        num_experts=4,
        linear_key_head_dim=8,
        linear_value_head_dim=8,
        **EXPERTS,
    ),
    "falcon_h1": grouped("FalconH1ForCausalLM", mamba_d_ssm=128, mamba_n_heads=8, mamba_d_state=16),
    "lfm2": grouped("Lfm2ForCausalLM", num_hidden_layers=8, full_attn_idxs=[2, 5, 7]),
    # Encoders: post-norm, then pre-norm.
    "bert": text("BertModel"),
    "roberta": text("RobertaForMaskedLM"),
    "distilbert": model(
        "DistilBertForSequenceClassification",
        IDS,
        dim=WIDTH,
        hidden_dim=4 * WIDTH,
        n_layers=DEPTH,
        n_heads=HEADS,
        **VOCABULARY,
    ),
    "mpnet": text("MPNetModel"),
    "deberta_v2": text("DebertaV2Model", relative_attention=True, pos_att_type=["p2c", "c2p"]),
    "modernbert": text("ModernBertModel", cls_token_id=1, sep_token_id=2),
    # Encoder-decoders
    "t5": t5(4, 4),
    "t5_gated": t5(6, 3, feed_forward_proj="gated-gelu"),
    "bart": translator("BartForConditionalGeneration", IDS, 4, 4),
    "pegasus": translator("PegasusForConditionalGeneration", IDS, 6, 4),
    # Two towers
    "clip": towers("CLIPModel", 4, 6),
    "siglip": towers("SiglipModel", 4, 4),
    "llava": model(
        "LlavaForConditionalGeneration",
        IDS | PIXELS | {"input_ids": torch.tensor([[1, *[3] * 16, 4, 5, 6]])},
        text_config={"model_type": "llama"} | sizes() | VOCABULARY,
        vision_config={"model_type": "clip_vision_model"} | sizes(4, 96) | PATCHES,
        image_token_index=3,
    ),
    "kosmos2": model(  # a norm inside each attention and FFN
        "Kosmos2ForConditionalGeneration",
        IDS | PIXELS | {"image_embeds_position_mask": torch.tensor([[0] + [1] * 4 + [0] * 11])},
        text_config={"embed_dim": WIDTH, "ffn_dim": 4 * WIDTH, "attention_heads": HEADS}
        | {"layers": DEPTH}
        | VOCABULARY,
        vision_config=sizes(4, 96) | PATCHES,
        latent_query_num=4,
    ),
    "qwen3_vl": model(  # side branches leave the vision tower
        "Qwen3VLForConditionalGeneration",
        {
            "input_ids": torch.tensor([[1, 4, *[3] * 4, 5, 6]]),
            "mm_token_type_ids": torch.tensor([[0, 0, *[1] * 4, 0, 0]]),
            "pixel_values": floats(16, 1536),
            "image_grid_thw": torch.tensor([[1, 4, 4]]),
        },
        lists="blocks|layers",
        text_config=sizes() | VOCABULARY | {"num_key_value_heads": 2},
        vision_config={"depth": 12, "deepstack_visual_indexes": [3, 6, 9], "num_heads": HEADS}
        | {"hidden_size": 96, "intermediate_size": 384, "out_hidden_size": WIDTH},
        image_token_id=3,
        vision_start_token_id=4,
    ),
    "owlv2": towers("Owlv2Model", 4, 4),
    # Vision
    "vit": model("ViTForImageClassification", PIXELS, **sizes(), **PATCHES),
    "dinov2": model("Dinov2Model", PIXELS, hidden_size=96, num_hidden_layers=DEPTH, **PATCHES),
    "swin": model(
        "SwinModel", PIXELS, lists="blocks", image_size=64, embed_dim=24, window_size=2, **STAGES
    ),
    "swin_v2": model(
        "Swinv2Model", PIXELS, lists="blocks", image_size=64, embed_dim=24, window_size=2, **STAGES
    ),
    "segformer": model("SegformerModel", PIXELS, lists=r"blocks?(\.\d)?", **STAGES),
    "convnext": model("ConvNextModel", PIXELS, lists="layers", **STAGES, **WIDE_STAGES),
    "resnet": model("ResNetModel", PIXELS, lists="layers", depths=[3, 4, 6, 3], **WIDE_STAGES),
    # Speech
    "whisper": translator(
        "WhisperForConditionalGeneration",
        {"input_features": floats(1, 80, 64)},
        4,
        4,
        max_source_positions=32,
    ),
    "wav2vec2": model("Wav2Vec2Model", {"input_values": floats(1, 400)}, **sizes(), **WAVES),
    "conformer": model("Wav2Vec2BertModel", {"input_features": floats(1, TOKENS, 160)}, **sizes()),
    # Diffusion
    "dit": denoiser(
        "DiTTransformer2DModel", LATENT | {"class_labels": torch.tensor([1])}, sample_size=8, **DIT
    ),
    "pixart": denoiser(
        "PixArtTransformer2DModel",
        LATENT | PROMPT,
        sample_size=8,
        cross_attention_dim=WIDTH,
        caption_channels=32,
        **DIT,
    ),
    "sd3": denoiser(
        "SD3Transformer2DModel",
        LATENT | PROMPT | POOLED,
        in_channels=4,
        joint_attention_dim=32,
        caption_projection_dim=WIDTH,
        pooled_projection_dim=32,
        **DIT,
    ),
    "flux": denoiser(
        "FluxTransformer2DModel",
        {"hidden_states": floats(1, TOKENS, 64), "img_ids": floats(TOKENS, 3)}
        | {"txt_ids": floats(8, 3)}
        | PROMPT
        | POOLED,
        num_single_layers=8,
        joint_attention_dim=32,
        pooled_projection_dim=32,
        axes_dims_rope=(4, 6, 6),
        **DIT | {"num_layers": 4},
    ),
    "wan": denoiser(
        "WanTransformer3DModel",
        {"hidden_states": floats(1, 16, 2, 8, 8)} | PROMPT,
        text_dim=32,
        ffn_dim=4 * WIDTH,
        **DIT,
    ),
    "unet": denoiser(
        "UNet2DConditionModel",
        {"sample": floats(1, 4, 8, 8)} | PROMPT,
        lists="transformer_blocks",
        down_block_types=("DownBlock2D", "CrossAttnDownBlock2D"),
        up_block_types=("CrossAttnUpBlock2D", "UpBlock2D"),
        block_out_channels=(32, 64),
        layers_per_block=1,
        transformer_layers_per_block=3,
        cross_attention_dim=32,
    ),
}
