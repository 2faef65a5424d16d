import pytest

from pilotfish.model.addresses import check_address, destination_of, mask_address
from pilotfish.runtime.errors import InputError

TEAMS = "https://prod-1.westus.logic.azure.com:443/workflows/ab12/triggers/manual/paths/invoke?sig=t0ken"


@pytest.mark.parametrize(
    ("address", "kind", "masked"),
    [
        ("https://ann:t0ken@a.test:8443/t0ken?k=t0ken", "webhook", "https://a.test:8443/***"),
        ("https://discord.com/api/webhooks/12/t0ken", "discord", "https://discord.com/***"),
        ("https://discordapp.com/api/v10/webhooks/12/t0ken", "discord", "https://discordapp.com/***"),
        ("discord://12/t0ken", "discord", "discord://***"),
        ("https://hooks.slack.com/services/T0/B0/t0ken", "slack", "https://hooks.slack.com/***"),
        (TEAMS, "teams", "https://prod-1.westus.logic.azure.com:443/***"),
        ("mailtos://ann:t0ken@mail.test", "apprise", "mailtos://***"),
        ("queue:drops", "queue", "queue:drops"),
    ],
)
def test_kinds_and_masks(address, kind, masked):
    check_address(address)
    assert (destination_of(address).kind, mask_address(address)) == (kind, masked)


def test_a_short_discord_address_becomes_its_webhook():
    where = destination_of("discord://bot@12/t0ken?thread=5").where
    assert where == "https://discord.com/api/webhooks/12/t0ken?thread_id=5"


@pytest.mark.parametrize(
    ("address", "cause"),
    [
        ("a.test/t0ken", "http(s) URL"),
        ("https://[t0ken/", "not a valid URL"),
        ("https://discord.com/channels/1/t0ken", "Discord webhook"),
        ("https://a.test/t0ken\r\nX: 1", "line breaks"),
        ("https://a.test/${AzureWebJobsStorage}", "PILOTFISH_SECRET_"),
        ("queue:targets", "belongs to Pilotfish"),
        ("queue:crawl-a", "belongs to Pilotfish"),
        ("queue:No_Good", "lower-case"),
        ("nosuch://t0ken", "not a service"),
        ("tgram://t0ken", "incomplete"),
        ("dbus://", "local machine"),
        ("syslog://", "local machine"),
        ("windows://", "local machine"),
        ("slack://T0/B0/t0ken?%54emplate=card.json", "reads a file"),
        ("mailto://ann:t0ken@mail.test?pgppub=key.asc", "reads a file"),
    ],
)
def test_refusals_name_the_cause_and_not_the_secret(address, cause):
    with pytest.raises(InputError) as refusal:
        check_address(address)
    assert cause in str(refusal.value) and "t0ken" not in str(refusal.value)
