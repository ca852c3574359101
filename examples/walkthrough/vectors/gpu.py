def norm(values):
    import torch

    return torch.tensor(values, device="cuda").norm().item()
