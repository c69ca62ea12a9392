"""The set phrases of greeting, thanking and parting."""

import re
from collections.abc import Iterable

_SET_PHRASES = re.compile(
    r"""(?:(?:
        (?:hi|hey|hello|hiya)(?:\ there|\ all|\ everyone|\ again)?
      | (?:good\ )?(?:morning|afternoon|evening|night)
      | (?:many\ )?(?:thanks|thank\ you|thx|cheers)(?:\ a\ lot|\ (?:so|very)\ much|\ again)?
      | you\ (?:re|are)\ welcome | no\ (?:problem|worries) | my\ pleasure | you\ too
      | how\ are\ you(?:\ doing|\ today)? | how\ s\ it\ going
      | (?:sounds\ |all\ |very\ )?(?:good|great|nice|cool|lovely|perfect|awesome)
      | (?:good|great|nice|lovely)\ weather(?:\ today)?
      | ok | okay | alright | got\ it | oh | wow | (?:ha)+h? | lol
      | bye | take\ care | (?:see\ you|talk)(?:\ to\ you)?\ (?:soon|later) | see\ you
      | have\ a\ (?:good|great|nice|lovely)\ (?:day|one|evening|weekend)
    )\ )+""",
    re.VERBOSE,
)


def are_set_phrases(words: Iterable[str]) -> bool:
    return bool(_SET_PHRASES.fullmatch(" ".join(words) + " "))
