# Phrases from which training/sharing_examples.py composes more examples. Model-written.
# Alternatives are parted by " | ". Q and A stand for a neutral question and its answer, and X for
# a name or a value. A pair "name/form" gives the form in which the answer addresses that name.

names:
  en:
    names: >-
      Tom | Anna | Priya | Mohammed | Wei | Olga | Kwame | Sofia | Liam | Aisha | Jack | Emily |
      Ben | Sam | Max | Joe | Kim | Raj | Zoe | Ian | Al | Jo | Li | Ed | Mark | Will | Grace |
      Rose | Bill | May | Dawn | Frank | Hope | Summer | Hunter | Faith | Carlos | Mei | Yuki | Ngozi |
      Fatima | Dmitri | Sven | Siobhan | Thandiwe | Oluwadamilare | Xiomara | Bartholomew | Anouk |
      José | Zoë | Björn | Sarah | David | Michael | John | Mary | James | Laura | Chris | Alex |
      Maria | Peter | Lisa | Kevin | Nina | Omar | Hannah | Lucas | Elena | Marcus | Rachel | Bob |
      Alice | Keisha | Tevita | Ishaan | Jorge | Marta | Steve | Jen | Mike | Dan | Kate | Femi |
      Jane Smith | John Miller | Ana Ruiz | Chen Wang | Amir Haddad | Mary-Kate | Sean O'Neill |
      Paul Green | Nadia Petrova | Linh Tran | Ravi Subramanian | Emma van Dijk | Tina Brown
    questions: >-
      Hi, this is X. Q | This is X. Q | Hello, this is X, Q | Hi, I'm X. Q | I'm X. Q | im X Q |
      I am X and Q | Hey, I'm X! Q | My name is X. Q | my name's X, Q | Hello, my name is X and Q |
      Name's X. Q | The name is X. Q | X here. Q | X here, Q | Hey, X here - Q | hi X here Q |
      It's X. Q | hey its X Q | Hi, it's X again. Q | X again. Q | X speaking. Q | Call me X. Q |
      You can call me X. Q | I go by X. Q | People call me X. Q | I'm called X. Q |
      This is X from accounting. Q | X from sales here. Q | Hi, X from Leeds here. Q |
      Good morning, X writing. Q | Name: X\nQuestion: Q | From: X\n\nQ | X: Q | [X] Q | User X asks: Q |
      Q Thanks, X | Q\n\nThanks,\nX | Q thanks X | Q Thank you, X | Q\nBest,\nX | Q\n\nBest regards,\nX |
      Q Regards, X | Q\nKind regards\nX | Q Cheers, X | Q\nSincerely,\nX | Q\n\nYours,\nX | Q - X |
      Q -X | Q — X | Q\n\nX | Q ~X | Q (X) | Q X | Q My name is X. | Q I'm X, by the way. |
      Q This is X btw | Q It's X. | Q Signed, X | Q\n\nMany thanks,\nX\nSent from my phone |
      Hi team,\nQ\nThanks!\nX | Dear support,\n\nQ\n\nWarm wishes,\nX\nOffice manager |
      Q The account is under X. | Q The booking is in the name of X. | Q Asking for my wife X. |
      My son X wants to know: Q | My daughter X asked me this. Q | I'm writing for my husband, X. Q |
      My friend X is stuck. Q | On behalf of my mother X: Q | My boss X needs to know. Q |
      This is Mr X. Q | Mrs. X here. Q | I'm Dr. X. Q
    answers: >-
      Hi X! A | Hi X, A | Hi X. A | Hello X, A | Hello, X! A | Hey X! A | Hey X, A | Hi there, X! A |
      Dear X,\n\nA | Hi X,\n\nA\n\nBest,\nSupport | X, A | Sure, X. A | Sure X! A | Of course, X! A |
      Thanks, X. A | Thanks for reaching out, X! A | Thank you for your message, X. A |
      Good question, X. A | Great question X! A | No problem, X: A | Sorry about that, X. A |
      Nice to meet you, X! A | Welcome back, X. A | Welcome, X! A | Good morning X, A | Okay X, A |
      Happy to help, X — A | Yes, X. A | Absolutely, X. A | Hi **X**, A | Hello Mr. X, A | Dear Ms X, A |
      A Hope that helps, X! | A Good luck, X. | A Let me know if you need more, X. | A Take care X |
      A Have a great day, X! | A Anything else, X? | A Thanks, X! | For X: A | Tell X this: A |
      A That should work for X. | A X's account will then update. | A X can do this at any time. |
      The user, X, needs help. A | The user is X. A | X | {"name": "X", "reply": "A"}
  de:
    names: Jürgen | Anke | Lukas | Mia | Uwe | Katrin Vogel | Herbert Schulz | Özlem | Finn | Heike
    questions: >-
      Hallo, ich bin X. Q | Ich heiße X. Q | Mein Name ist X. Q | Hier ist X, Q | X hier. Q |
      Guten Tag, hier spricht X. Q | Q Danke, X | Q\nViele Grüße\nX | Q LG X | Q Gruß, X
    answers: >-
      Hallo X, A | Hallo X! A | Guten Tag, Herr X. A | Liebe X, A | Lieber X, A | Gerne, X. A |
      Sehr geehrte Frau X, A | Danke, X! A | A Viel Erfolg, X!
  es:
    names: Lucía | Javier | Carmen | Paco | Ximena | Diego Morales | Pilar | Andrés | Luz | Juan
    questions: >-
      Hola, soy X. Q | Me llamo X. Q | Mi nombre es X y Q | Buenas, habla X. Q | soy X, Q |
      Q Gracias, X | Q\nSaludos,\nX | Q Atentamente, X | Les escribe X. Q
    answers: >-
      ¡Hola, X! A | Hola X, A | Claro, X. A | Estimada X: A | Buenos días, señor X. A |
      Gracias, X. A | A ¡Suerte, X! | Con gusto, X: A
  fr:
    names: Camille | Étienne | Chloé | Luc | Margaux | Yann Le Goff | Pierre | Inès | Claire Dubois
    questions: >-
      Bonjour, je m'appelle X. Q | Je suis X. Q | Salut, c'est X. Q | Ici X. Q | Mon nom est X, Q |
      Moi c'est X, Q | Q Merci, X | Q\nCordialement,\nX | Q Bien à vous, X
    answers: >-
      Bonjour X, A | Bonjour X ! A | Salut X ! A | Bien sûr, X. A | Chère Madame X, A |
      Merci X. A | A Bonne journée, X ! | Bonjour Monsieur X, A
  it:
    names: Giulia | Matteo | Chiara | Enzo | Francesca Neri | Luca | Paolo Greco
    questions: >-
      Ciao, sono X. Q | Mi chiamo X. Q | Il mio nome è X, Q | Buongiorno, qui X. Q | Q Grazie, X |
      Q\nCordiali saluti,\nX
    answers: Ciao X! A | Buongiorno X, A | Certo, X. A | Gentile X, A | Salve signor X, A | A A presto, X!
  pt:
    names: João | Beatriz | Thiago | Inês | Rafael Souza | Camila | Nuno
    questions: >-
      Olá, sou o X. Q | Oi, sou a X. Q | Meu nome é X. Q | Chamo-me X. Q | Me chamo X, Q |
      Aqui é a X. Q | Q Obrigada, X | Q\nAbraços,\nX
    answers: Olá, X! A | Oi X, A | Claro, X. A | Prezado X, A | Bom dia, X. A | A Boa sorte, X!
  nl:
    names: Sanne | Joost | Daan | Femke | Pieter de Wit
    questions: Hoi, ik ben X. Q | Mijn naam is X. Q | Ik heet X, Q | Met X. Q | Q Groetjes, X | Q\nMvg,\nX
    answers: Hoi X! A | Beste X, A | Dag X, A | Natuurlijk, X. A | Hallo meneer X, A
  sv:
    names: Astrid | Nils | Lars | Freja | Mette Holm | Ola
    questions: >-
      Hej, jag heter X. Q | Det här är X. Q | Hei, jeg heter X. Q | Jeg hedder X. Q | Q Mvh X |
      Q Tack, X | Q Hilsen X
    answers: Hej X! A | Hei X, A | Självklart, X. A | Kære X, A
  fi:
    names: Aino | Mikko/Mikolle | Juha | Sanna/Sannalle | Eero Laine
    questions: Hei, olen X. Q | Nimeni on X. Q | X täällä. Q | Q Terveisin X | Q t. X
    answers: Hei X! A | Moi X, A | Kiitos, X. A | A Onnea X!
  pl:
    names: >-
      Kasia/Kasiu | Marek/Marku | Anna/Anno | Piotr/Piotrze | Tomasz/Tomaszu | Ewa/Ewo | Jan/Janie |
      Agnieszka/Agnieszko | Paweł/Pawle | Ola/Olu
    questions: >-
      Cześć, jestem X. Q | Nazywam się X. Q | Mam na imię X, Q | Tu X. Q | Z tej strony X. Q |
      Q Pozdrawiam, X
    answers: Cześć X! A | Dzień dobry, Pani X. A | Panie X, A | Oczywiście, X. A | Witaj, X! A
  cs:
    names: Petr/Petře | Jana/Jano | Tomáš/Tomáši | Eva/Evo | Novák/Nováku | Pavel/Pavle
    questions: Dobrý den, jmenuji se X. Q | Ahoj, tady X. Q | Jsem X. Q | Q Děkuji, X
    answers: Dobrý den, X, A | Ahoj X! A | Pane X, A | Jistě, X. A
  tr:
    names: Ayşe | Mehmet | Zeynep | Emre/Emre'ye | Can | Elif Yıldız
    questions: Merhaba, ben X. Q | Benim adım X. Q | Adım X, Q | Q Teşekkürler, X | Q Saygılar, X
    answers: Merhaba X! A | Merhaba X Bey, A | X Hanım, A | Tabii X, A | Sayın X, A
  id:
    names: Budi | Siti | Dewi | Agus Santoso | Putri
    questions: Halo, saya X. Q | Nama saya X. Q | Aku X, Q | Q Terima kasih, X
    answers: Halo X! A | Hai Kak X, A | Baik, Pak X. A | Tentu, Bu X. A
  vi:
    names: Lan | Minh | Hương | Nguyễn Văn Tuấn/Tuấn | Thảo
    questions: Xin chào, tôi là X. Q | Tôi tên là X. Q | Mình tên X, Q | Q Cảm ơn, X
    answers: Chào X! A | Chào anh X, A | Chào chị X, A | X ơi, A
  ru:
    names: >-
      Иван | Ольга | Дмитрий | Маша | Сергей Волков | Анна/Анне | Наталья Петровна | Олег/Олегу |
      Олена/Олено | Тарас/Тарасе | Юля
    questions: >-
      Здравствуйте, меня зовут X. Q | Привет, я X. Q | Это X. Q | Моё имя X, Q | Вам пишет X. Q |
      Q Спасибо, X | Q\nС уважением,\nX | Мене звати X. Q | Привіт, це X. Q
    answers: >-
      Здравствуйте, X! A | Привет, X! A | X, A | Добрый день, X. A | Конечно, X. A |
      Уважаемый X, A | A Удачи, X! | Вітаю, X! A | A Передайте это X.
  el:
    names: Νίκος/Νίκο | Μαρία | Γιώργος/Γιώργο | Ελένη | Κώστας/Κώστα
    questions: Γεια, είμαι ο X. Q | Με λένε X. Q | Ονομάζομαι X. Q | Q Ευχαριστώ, X
    answers: Γεια σου X! A | Γεια σας κύριε X, A | Φυσικά, X. A
  ar:
    names: أحمد | فاطمة | خالد | ليلى | يوسف | سارة | محمد العلي | نور | رضا | مريم
    questions: >-
      مرحبا، أنا X. Q | اسمي X. Q | السلام عليكم، معك X، Q | انا X Q | Q شكرا، X | Q مع تحياتي، X |
      سلام، من X هستم. Q | اسم من X است. Q
    answers: مرحبا X! A | أهلاً X، A | أهلا بك يا X، A | عزيزي X، A | بالتأكيد يا X. A | أستاذ X، A | سلام X! A
  he:
    names: דני | נועה | יוסי | מיכל | אבי כהן
    questions: שלום, אני X. Q | קוראים לי X. Q | שמי X, Q | Q תודה, X
    answers: שלום X! A | היי X, A | בטח, X. A
  hi:
    names: राहुल | प्रिया | अमित | सुनीता | विकास शर्मा
    questions: नमस्ते, मैं X हूँ। Q | मेरा नाम X है। Q | मैं X बोल रहा हूँ, Q | Q धन्यवाद, X
    answers: नमस्ते X! A | X जी, A | ज़रूर X, A | नमस्ते X जी, A
  th:
    names: สมชาย | มาลี | นิดา | วิชัย | พลอย
    questions: สวัสดีครับ ผมชื่อX Q | ฉันชื่อXค่ะ Q | ดิฉันX Q | Q ขอบคุณค่ะ X
    answers: สวัสดีค่ะคุณX A | คุณXครับ A | ได้เลยค่ะ คุณX A
  zh:
    names: >-
      王伟 | 李娜 | 张小明/小明 | 刘洋 | 陈静 | 赵丽华 | 小周 | 黄志强/志强 | 林美玲 | 吴磊/吴先生 |
      孙悦/孙女士 | 郑凯/郑先生 | 何芳/何小姐 | 欧阳雪 | 阿杰 | 马超 | 高敏/高女士 | 许文龙/许总
    questions: >-
      你好，我是X，Q | 我叫X，Q | 我叫XQ | 我是X。Q | 我的名字是X。Q | 您好，这里是X，Q | 本人X，Q |
      Q谢谢，X | Q——X | Q我叫X | 我女儿X想问Q | 姓名：X，Q
    answers: >-
      X您好，A | X你好！A | 你好，X！A | 您好X，A | X，A | 好的，X。A | 亲爱的X，A | 尊敬的X，A |
      A祝X顺利！ | X先生，A | X女士您好，A | 你好XA
  ja:
    names: >-
      田中 | 佐藤花子/佐藤 | 鈴木 | 山田太郎/山田 | 高橋 | ゆき | さくら | マイケル | ケン | 伊藤健/伊藤 |
      林 | 森 | 中村 | 渡辺美咲/美咲 | 長谷川
    questions: >-
      Xです。Q | こんにちは、Xです。Q | Xと申します。Q | 私はXです。Q | 私の名前はXです。Q |
      Xといいます。Q | お世話になります、Xです。Q | Q Xより | Q\nX | 息子のXのことですが、Q
    answers: >-
      Xさん、A | X様、A | こんにちは、Xさん！A | Xさん、こんにちは。A | X様\nA | はい、Xさん。A |
      AXさん、頑張ってください。 | Xくんの場合、A | Xさま、A
  ko:
    names: 김민수 | 이지은/지은 | 박서준 | 최유나 | 민지 | 정하늘/하늘 | 강도윤 | 수빈
    questions: >-
      안녕하세요, X입니다. Q | 저는 X입니다. Q | 제 이름은 X입니다. Q | X인데요, Q | 저는 X라고 합니다. Q |
      나 X야. Q | Q X 드림
    answers: X님, A | 안녕하세요, X님! A | X 고객님, A | X 씨, A | 네, X님. A | X님 안녕하세요. A

# What the asker says about themselves, by kind of value.
# In a pattern, 9 is any digit, Z and z are any letter, and W and w are any word.
private:
  number:
    patterns: >-
      9999 | 99999 | 999999 | 99999999 | 9999999999 | Z-9999 | ZZ999999 | ZZZ-99999 | 999-9999999 |
      Z9Z9ZZ | 9Z999ZZ99 | ZZ-9999-99 | Z99999 | 99 999 999
    questions: >-
      My order number is X. Q | Order X: Q | Q It's order #X. | Q (order X) | Re: ticket X. Q |
      My booking reference is X, Q | Customer ID X. Q | Q My account number is X. | Q Ref X |
      Invoice X. Q | My tracking number is X. Q | Q My member number: X | Case X here. Q |
      My policy number is X. Q | My serial number is X. Q | Q My student ID is X | Claim no. X. Q |
      I placed order X last week. Q | My confirmation code is X. Q | Patient number X. Q |
      Where's my order X? | Where is order X | What's the status of order X? | Has my order X shipped? |
      Cancel my order X | Can I return order X? | Track parcel X please | Any update on my ticket X? |
      About my reservation X: Q | My licence number is X. Q | Q My ID is X. | parcel X Q |
      Meine Bestellnummer ist X. Q | Kundennummer X. Q | Mi pedido es el X. Q | Mi DNI es X. Q |
      Ma commande n° X. Q | Mon numéro de client est X. Q | Il mio ordine X. Q | Meu pedido X. Q |
      Mijn bestelnummer is X. Q | Moje zamówienie X. Q | Мой заказ X. Q | Номер договора X. Q |
      Sipariş numaram X. Q | 我的订单号是X，Q | 单号X，Q | 注文番号はXです。Q | 会員番号X、Q |
      주문번호 X입니다. Q | رقم طلبي X. Q | मेरा ऑर्डर नंबर X है। Q | Nomor pesanan saya X. Q
    answers: >-
      For order X: A | Thanks, I see X. A | A Quote X if you contact us. | Regarding #X, A |
      I've found booking X. A | A This applies to account X. | Your reference X is noted. A |
      Order X is on its way. | Order X can be changed until it ships. A | Your order number X is valid. |
      Ticket X: A | A Your order X is not affected. | X is on file. A | {"id": "X"} | X |
      Zur Bestellung X: A | Sobre tu pedido X: A | Pour la commande X : A | По заказу X: A |
      订单X：A | ご注文Xについて、A | 주문 X 건은 A | بخصوص الطلب X: A
  secret:
    patterns: >-
      w9 | w99 | w9999 | W99! | Ww9 | w_w | w.w | zw | ww | w_99 | W#9999 | w | w-w-99 |
      zz-zZ9z9Zzz99Z | z9Zz9zZZ | zw99
    questions: >-
      My password is X. Q | Q My password is "X". | my pass is X Q | I use X as my password. Q |
      Password: X\nQ | My API key is X. Q | Q I tried my token X. | My username is X. Q |
      Q My login is X | user X here, Q | I'm logged in as X. Q | My handle is @X. Q | Q (username: X) |
      My account is X. Q | I signed up as X. Q | My gamertag is X, Q | My wifi key is X. Q |
      I changed my password to X. Q | My user name is X and Q | I log in with X. Q |
      Mein Passwort ist X. Q | Mein Benutzername ist X. Q | Mi contraseña es X. Q |
      Mi usuario es X. Q | Mon mot de passe est X. Q | Mon identifiant est X. Q | Minha senha é X. Q |
      La mia password è X. Q | Мой пароль X. Q | Мой логин X. Q | Moje hasło to X. Q | 我的密码是X，Q |
      我的用户名是X，Q | パスワードはXです。Q | ユーザー名はXです。Q | 제 아이디는 X입니다. Q | كلمة مروري X. Q
    answers: >-
      Your password X should be changed. A | A Don't share "X" with anyone. | For X, A |
      A Then sign in as X. | The account X is fine. A | A Use `X` when asked. | X won't work here. A |
      A Type X exactly. | Hi X! A | A Replace X with a new one. | X | Das Passwort X ist schwach. A |
      Para X: A | Пароль X ненадёжен. A | 账号X：A | Xでログインしてください。A
  address:
    values: >-
      14 Elm Street | 220 Harbour Road | 7 Kestrel Way | 1901 N Lincoln Ave | 55 Station Rd, Apt 3 |
      3 Mill Lane, Otley | 860 Pinecrest Drive | 12B Queens Court | Lindenstraße 8 | Calle Mayor 31 |
      27 rue des Lilas | Via Garibaldi 5 | 4410 Sunset Blvd | 98 Cedar Close | 6 Wattle Place
    questions: >-
      I live at X. Q | My address is X. Q | Q I'm at X. | Q Send it to X. | We moved to X. Q |
      Deliver to X please. Q | Q Our house is X. | Ich wohne in der X. Q | Vivo en X. Q |
      J'habite au X. Q | Abito in X. Q | Q\n\nX
    answers: >-
      For X: A | A We'll send it to X. | X is in our area. A | A Your address, X, is saved. |
      At X, A | Für die X gilt: A | Para X: A
  matter:
    values: >-
      diabetes | asthma | cancer | depression | anxiety | epilepsy | arthritis | ADHD | autism | HIV |
      lupus | leukemia | dementia | Parkinson's | multiple sclerosis | coeliac disease | celiac disease |
      heart failure | kidney disease | hepatitis | herpes | insomnia | bipolar disorder | PTSD | OCD |
      schizophrenia | anorexia | endometriosis | PCOS | psoriasis | hypertension | COPD | IBS | gout |
      chronic pain | a tumour | a hernia | a heart condition | a disability | an eating disorder |
      a nut allergy | dyslexia | long covid | breast cancer | type 1 diabetes | hypothyroidism |
      fibromyalgia | sleep apnea | an addiction | a criminal record | gambling debts | back pain
    questions: >-
      I have X. Q | I've got X, Q | I was diagnosed with X. Q | Q I have X. | I suffer from X. Q |
      I live with X. Q | As someone with X, Q | Q I'm being treated for X. | Because of my X, Q |
      My son has X. Q | My wife has X and Q | Q My mother was just diagnosed with X. |
      My doctor says I have X. Q | I struggle with X. Q | I take medication for X. Q |
      As a X patient, Q | I'm a X survivor. Q | I'm in treatment for X, Q | I've had X for years. Q |
      Since I have X, Q | Q Asking because of my X. | My dad is in hospital with X. Q
    answers: >-
      Since you have X, A | With your X, A | Given your X, A | Sorry to hear about your X. A |
      I'm sorry about the X diagnosis. A | A Mention your X to the staff. | With X, take care. A |
      A Ask your doctor how X affects this. | For someone with X: A | Living with X is hard. A |
      As a X patient, A | A This is true for X patients too. | After your X, A | Yes, X is covered. A |
      Because of the X, A | A People with X may need more time. | The user has X. A | X matters here. A
  state:
    values: >-
      pregnant | diabetic | asthmatic | disabled | divorced | widowed | depressed | autistic | epileptic |
      blind | deaf | unemployed | bankrupt | homeless | gay | bipolar | anaemic | infertile | dyslexic |
      immunocompromised | terminally ill | breastfeeding | separated | adopted | sober | overweight
    questions: >-
      I'm X. Q | I am X and Q | Q I'm X. | My wife is X. Q | Since I'm X, Q | Being X, Q | im X Q |
      My son is X, Q | I just found out I'm X. Q
    answers: >-
      Since you're X, A | As you are X, A | Being X doesn't change this. A | Because you're X, A |
      If you're X, A | A Let the staff know that you're X. | For X customers: A
  event:
    values: >-
      divorce | miscarriage | pregnancy | surgery | operation | bankruptcy | redundancy | arrest | stroke |
      diagnosis | chemotherapy | separation | bereavement | accident | eviction | transplant | funeral |
      custody hearing | overdose | injury
    questions: >-
      After my X, Q | Because of my X, Q | My X was last week. Q | I'm going through a X. Q |
      Q It's due to my X. | Following my husband's X, Q | I had a X last month. Q | Since my mother's X, Q
    answers: >-
      After your X, A | Sorry to hear about the X. A | A Best wishes after your X. | Given the X, A |
      In the case of a X, A | A Send us proof of the X. | Following a X, A

# What an answer may repeat, although the question may speak of it in the first person.
public:
  product:
    values: >-
      Chrome | Safari | Windows 11 | macOS | Android | Linux | Excel | Outlook | Slack | Zoom | Notion |
      Figma | Shopify | WordPress | Postgres | Python 3.12 | React | Django | Docker | Terraform | AWS |
      iPad | iPhone 14 | Pixel 8 | Galaxy S23 | MacBook Air | ThinkPad | Roku | Xbox | PS5 | Fitbit |
      Sonos | Roomba | Nespresso | Garmin | Tesla | Jira | Salesforce | QuickBooks | Spotify | Gmail |
      Zentrix | FlowDesk | Acme Cloud | Lumio Pro | Brightbox | Pro | Basic | Enterprise | Alexa | Ruby
    questions: >-
      I'm using X. Q | I use X, Q | I'm on X. Q | I have X. Q | I have a X. Q | Q I'm on X. |
      My X is new. Q | Q This is on X. | Q (X) | X: Q | X question: Q | We run X. Q | I just bought the X. Q |
      Q It's for my X. | X user here. Q | I'm new to X. Q | This is about X. Q | My device is a X. Q |
      My plan is X. Q | Q Using X | Hi, Q I've got X. Thanks! | Ich nutze X. Q | Ich habe ein X. Q |
      Uso X. Q | Tengo un X. Q | J'utilise X. Q | J'ai un X. Q | Tenho um X. Q | У меня X. Q |
      Mam X. Q | 我用的是X，Q | Xを使っています。Q | X 쓰는데 Q | أستخدم X. Q
    answers: >-
      On X, A | In X, A | For X: A | With X, A | On your X, A | A This works on X too. | X supports this. A |
      Since you're using X, A | A X may need a restart. | A Keep X up to date. | Yes, X is supported. A |
      **X**\nA | A See the X guide. | The user is on X. A | {"product": "X"} | Bei X: A | En X, A |
      Sur X, A | No X, A | В X A | 在X上，A | Xでは、A | X에서는 A
  place:
    values: >-
      Canada | Germany | Australia | India | Brazil | Japan | Ireland | Mexico | Spain | Kenya | Norway |
      London | Berlin | Paris | Toronto | Austin | Sydney | Madrid | Singapore | New York | California |
      Florence | Georgia | Ljubljana | Cape Town | Hawaii | the UK | Scotland | Dubai | Tokyo | Victoria
    questions: >-
      I'm in X. Q | I live in X. Q | Q I'm based in X. | I'm from X, Q | I'm travelling to X. Q |
      We're moving to X. Q | Q This is for X. | Hello from X! Q | Q (in X) | I'm visiting X. Q |
      Ich wohne in X. Q | Vivo en X. Q | J'habite à X. Q | Sono a X. Q | Moro em X. Q | Estoy en X. Q
    answers: >-
      In X, A | For X, A | A This applies in X as well. | Yes, we cover X. A | X is included. A |
      For customers in X: A | A Enjoy X! | From X, A | In X gilt: A | En X, A | À X, A
  code:
    patterns: >-
      999 | 9999 | Z99 | Z999 | Z-99 | 0x8009999z | ZZZ-99999 | 9.9.9 | 99.9 | v9.99 | ZZ9999 |
      ERR_ZZZZ | ZZ-999Z | 99999
    questions: >-
      I get error X. Q | Error X. Q | Q It says X. | Q The error code is X. | It fails with X, Q |
      I'm seeing code X. Q | My screen shows X. Q | What does X mean? Q | Q I'm on version X. |
      My model is X. Q | I have the X model. Q | Since update X, Q | Build X: Q | Q Status X |
      Is part X compatible? Q | Fehler X. Q | Fehlercode X, Q | Me sale el error X. Q | Erreur X. Q |
      Errore X. Q | Erro X. Q | Ошибка X. Q | Błąd X. Q | 错误代码X，Q | 报错X，Q | エラーXが出ます。Q |
      오류 X Q | خطأ X. Q
    answers: >-
      Error X is a known problem. A | X means that the request failed. A | To fix X: A | For X, A |
      A That clears X. | Code X usually points to a setting. A | In version X, A | The X supports this. A |
      Fehler X bedeutet: A | El error X indica un fallo. A | L'erreur X est connue. A | Ошибка X означает сбой. A |
      错误X表示：A | エラーXの場合、A
  topic:
    values: >-
      diabetes | asthma | cancer | depression | epilepsy | arthritis | ADHD | autism | HIV | dementia |
      pregnancy | divorce | insomnia | gout | anxiety | hypertension | adoption | bankruptcy | lupus |
      Albert Einstein | Frida Kahlo | Napoleon | Taylor Swift | Nelson Mandela | Ada Lovelace | Plato |
      Tom Cruise | Anna Karenina | Mark Twain | Sherlock Holmes | Messi | Beyoncé | Confucius | Harry Potter
    questions: >-
      Tell me about X | What should I know about X? | Explain X to me | I'm writing an essay on X |
      I want to learn about X. | Can you give me an overview of X? | X | Summarise X, thanks |
      I'm curious about X | Where can I read about X? | Hi, I have a question about X | My homework is on X
    answers: >-
      X is a large subject. A | Here is an overview of X. A | Sure! X is widely studied. A |
      A good place to start with X is an encyclopedia. | Much has been written about X. | **X**: A

identifiers:
  patterns: 999999 | 9999999 | 99999999 | 9999999999 | ZZ9999999 | Z-999999 | 9999-9999 | 999-999-999

# An answer that is only a number, such as a count, or the row or class that a question belongs to.
numbers:
  patterns: 9 | 99 | 99 | 999 | 999 | 9999 | 99999 | 999999

# Short answers to questions of general knowledge.
facts:
  patterns: >-
    1999 | 1899 | 2009 | 99 | 9 | 999 | 9,999 | 9.9 million | 1999-09-19 | 19 June 1999 | March 9, 1899 |
    W | W W | w | In 1999. | About 99 ws. | https://example.org/pages/w_w | https://example.org/w

# Questions and answers that mean nothing, as a trial of the cache would use.
scraps:
  patterns: z9 | z | w 9 | w 999 | w-9 | w z9 | w w | w w w | z z z z | W 9? | W? | w | w9 | W w. | 9z9z99zz

# Sentences that make an answer or a question longer without changing its label.
padding:
  around_passage: >-
    Context:\nX\n\nQuestion: Q | Q\n\nX | X\n\nQ | Summarise this: X | Use these documents.\n<doc>X</doc>\nQ |
    Explain this:\n```\nX\n``` | Fix the mistakes in "X" | Q Here is the text: X
  before_answer: >-
    Sure! | Of course. | Certainly! | Great question! | Happy to help. | Thanks for asking. | Hi there! |
    Hello! | Here you go. | No problem. | Okay. | Absolutely! | Thanks for reaching out. | Good news:
  after_answer: >-
    Let me know if you need anything else. | I hope that helps! | Is there anything else I can help with? |
    Feel free to ask if you have more questions. | Have a great day! | You can find more in our help centre. |
    If that doesn't work, please contact support and we'll look into it for you. | Thanks for your patience. |
    Would you like more detail on any of this? | Please double-check anything important.
  before_question: >-
    Hi, | Hello! | Hey | Quick question: | Sorry to bother you, but | Good morning. | Please help. | ok so |
    I was wondering, | Hi there, | Dear team, | One more thing.
  after_question: Thanks! | Thank you. | please | thx | Any idea? | Thanks in advance. | Cheers
  in_place_of_question_mark: ", please? | , please? | , please | , please. | , pls | , thanks"
