import pytest
import torch

from pyptk.nn.dropout import QuickDropout


@pytest.mark.parametrize("rate", [0.1, 0.5, 0.9])
def test_it_drops_scales_and_follows_the_seed_as_torchs_does(rate):
    dropout, values = QuickDropout(rate), torch.rand(100_001, 4).add(1).requires_grad_()
    torch.manual_seed(0)
    found = dropout(values)
    kept = found != 0
    torch.testing.assert_close(found, values * kept / (1 - rate), rtol=1e-4, atol=0)
    torch.testing.assert_close(torch.autograd.grad(found.sum(), values)[0], kept / (1 - rate), rtol=1e-4, atol=0)
    # Four neighbouring values share a draw.
    assert (kept.float().mean(0) - (1 - rate)).abs().max() < 0.01
    assert (torch.corrcoef(kept.float().T) - torch.eye(4)).abs().max() < 0.02
    torch.manual_seed(0)
    assert dropout(values).equal(found)
    assert dropout.eval()(values).equal(values)
